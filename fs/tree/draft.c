#include "fs/tree/draft.h"

void draft_free(struct tree *tree, struct draft *draft) {
    text_reader_free(&draft->reader);
    file_text_free(tree, &draft->text);
    draft->checked = 0;
}

void draft_rewind(struct draft *draft) {
    text_reader_free(&draft->reader);
    draft->checked = 0;
}

int draft_check(struct draft *draft, size_t end, struct error *err) {
    if (!draft->reader && !(draft->reader = text_reader_new(draft->rules)))
        return FAIL_NO_MEMORY(err);
    if (end <= draft->checked)
        return OK;
    struct slice more =
        slice_window(buf_slice(&draft->text.bytes), draft->checked, end - draft->checked);
    draft->checked = end;
    return text_reader_feed(draft->reader, more, NULL, err);
}

struct value draft_value(const struct draft *draft) {
    return draft->reader ? text_reader_value(draft->reader) : NO_VALUE;
}

int draft_finish(struct draft *draft, struct error *err) {
    TRY(draft_check(draft, draft->text.bytes.size, err));
    return text_reader_finish(draft->reader, err);
}
