#include "tools/export/grid.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "engine/csv/cell.h"
#include "tools/command/command.h"
#include "tools/command/report.h"

enum {
    GAP = 2,
    NARROWEST = 12, /* a column is dropped rather than cut below this */
    WIDEST = 200,   /* others are not padded to match a cell wider than this */
};

struct layout {
    struct measure {
        size_t width;
        bool has_text; /* or else it holds only numbers, which align to the right */
    } *columns;
    size_t shown;
    size_t screen; /* its width; 0 if cells are never cut */
    bool colour;
    struct buf text, cell, line;
};

/* Some characters show nothing and reorder their neighbours. */
static bool is_bidi_control(wchar_t character) {
    return (character >= 0x202A && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0x200E ||
           character == 0x200F || character == 0x061C;
}

/* Appends the first character of `text` as it is shown, takes it, and returns its width. */
static size_t add_character(struct buf *out, struct slice *text) {
    wchar_t character = (unsigned char)text->data[0];
    size_t size =
        character < 0x80 ? 1 : mbrtowc(&character, text->data, text->size, &(mbstate_t){0});
    int width =
        size <= text->size && character && !is_bidi_control(character) ? wcwidth(character) : -1;
    size = size <= text->size ? size : 1;
    size_t before = out->size;
    if (width >= 0)
        buf_add(out, text->data, size);
    else if (character == '\n' || character == '\t' || character == '\r')
        buf_add_text(out, character == '\n' ? "\\n" : character == '\t' ? "\\t" : "\\r");
    else
        buf_printf(out, "\\u%04x", (unsigned)character);
    *text = slice_after(*text, size);
    return width >= 0 ? (size_t)width : out->size - before;
}

/* Leaves the cell in `layout->cell`, cut to `limit` with an ellipsis, and returns its width. */
static size_t render(struct layout *layout, struct value cell, size_t limit) {
    struct slice text = cell_text(&layout->text, cell);
    struct buf *out = &layout->cell;
    buf_clear(out);
    size_t width = 0;
    size_t cut_size = 0;
    size_t cut_width = 0;
    while (text.size && width <= limit) {
        if (width < limit) {
            cut_size = out->size;
            cut_width = width;
        }
        width += add_character(out, &text);
    }
    if (width <= limit)
        return width;
    out->size = cut_size;
    buf_add_text(out, "…");
    return cut_width + 1;
}

static void measure_row(struct layout *layout, const struct sheet *sheet) {
    for (size_t i = 0; i < sheet->column_count; i++) {
        struct value cell = sheet->columns[i].cell;
        struct measure *column = &layout->columns[i];
        size_t width = render(layout, cell, WIDEST);
        column->width = width > column->width ? width : column->width;
        column->has_text |= cell.type && cell.type != VALUE_N;
    }
}

/* The width of a line of the columns shown, if none is wider than `cap`. */
static size_t line_width(const struct layout *layout, size_t cap) {
    size_t total = 0;
    for (size_t i = 0; i < layout->shown; i++)
        total += (i ? GAP : 0) + (layout->columns[i].width < cap ? layout->columns[i].width : cap);
    return total;
}

/* Drops the last columns while even narrow ones would not fit, and then cuts the widest. */
static void fit(struct layout *layout) {
    if (layout->shown > layout->screen)
        layout->shown = layout->screen;
    while (layout->shown > 1 && line_width(layout, NARROWEST) > layout->screen)
        layout->shown--;
    size_t cap = WIDEST;
    while (cap > 1 && line_width(layout, cap) > layout->screen)
        cap--;
    for (size_t i = 0; i < layout->shown; i++)
        if (layout->columns[i].width > cap)
            layout->columns[i].width = cap;
}

static const char *colour_of(const struct sheet *sheet, size_t column) {
    enum value_type type = sheet->columns[column].cell.type;
    if (sheet->columns[column].is_key)
        return CYAN;
    if (type == VALUE_N || type == VALUE_BOOL)
        return YELLOW;
    return type == VALUE_NULL ? DIM : NULL;
}

static void print_cells(struct layout *layout, const struct sheet *sheet, bool header) {
    struct buf *line = &layout->line;
    size_t owed = 0; /* spaces, which are not written at the end of a line */
    line->size = 0;
    for (size_t i = 0; i < layout->shown; i++) {
        const struct measure *column = &layout->columns[i];
        size_t width =
            render(layout, sheet->columns[i].cell, layout->screen ? column->width : SIZE_MAX);
        size_t padding = width < column->width ? column->width - width : 0;
        owed += column->has_text ? 0 : padding;
        if (layout->cell.size) {
            const char *colour = !layout->colour ? NULL : header ? BOLD : colour_of(sheet, i);
            buf_printf(line, "%*s%s%.*s%s", (int)owed, "", colour ? colour : "",
                       SLICE_ARG(buf_slice(&layout->cell)), colour ? PLAIN : "");
            owed = 0;
        }
        owed += GAP + (column->has_text ? padding : 0);
        line->failed |= layout->text.failed || layout->cell.failed;
    }
    puts(buf_text(line));
}

static struct value name_cell(const struct sheet *sheet, size_t column) {
    return (struct value){VALUE_S, sheet->columns[column].name};
}

static void print_header(struct layout *layout, const struct sheet *sheet) {
    for (size_t i = 0; i < sheet->column_count; i++) {
        size_t width = render(layout, sheet->columns[i].cell, WIDEST);
        if (width > layout->columns[i].width)
            layout->columns[i].width = width;
    }
    layout->shown = sheet->column_count;
    if (layout->screen)
        fit(layout);
    print_cells(layout, sheet, true);
}

/* What is left out is told on standard error, so that a pipe gets only rows. */
static void print_hidden(struct layout *layout, const struct sheet *sheet, const char *remedy) {
    enum { NAMES_TOLD = 8 };
    fflush(stdout);
    size_t hidden = sheet->column_count - layout->shown;
    if (!hidden)
        return;
    fputs("No room for ", stderr);
    for (size_t i = 0; i < hidden && i < NAMES_TOLD; i++) {
        render(layout, name_cell(sheet, layout->shown + i), 2 * NARROWEST);
        fprintf(stderr, "%s%s", i ? ", " : "", buf_text(&layout->cell));
    }
    if (hidden > NAMES_TOLD)
        fprintf(stderr, " and %zu more", hidden - NAMES_TOLD);
    fprintf(stderr, "; %s\n", remedy);
}

static size_t screen_width(void) {
    const char *columns = getenv("COLUMNS");
    uint64_t width;
    struct error ignored;
    if (columns && parse_count("COLUMNS", columns, 1, UINT16_MAX, &width, &ignored) == OK)
        return width;
    struct winsize window;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}

static void layout_free(struct layout *layout) {
    free(layout->columns);
    buf_free(&layout->text);
    buf_free(&layout->cell);
    buf_free(&layout->line);
}

int grid_print(struct sheet *sheet, const char *remedy, struct error *err) {
    setlocale(LC_CTYPE, "C.UTF-8");
    CLEANUP(layout_free)
    struct layout layout = {.screen = screen_width(), .colour = wants_colour()};
    layout.columns = calloc(sheet->column_count + 1, sizeof *layout.columns);
    if (!layout.columns)
        return FAIL_NO_MEMORY(err);
    TRY(sheet_rewind(sheet, err));
    for (uint64_t row = 0; row < sheet->row_count; row++) {
        TRY(sheet_next_row(sheet, err));
        measure_row(&layout, sheet);
    }
    TRY(sheet_rewind(sheet, err));
    print_header(&layout, sheet);
    for (uint64_t row = 0; row < sheet->row_count; row++) {
        TRY(sheet_next_row(sheet, err));
        print_cells(&layout, sheet, false);
    }
    print_hidden(&layout, sheet, remedy);
    return buf_status(&layout.line, err);
}
