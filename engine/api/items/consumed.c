#include "engine/api/items/consumed.h"

struct line {
    const struct table *table;
    struct units units;
};

static bool wanted(const struct request *request) {
    struct slice choice = field_text(request->input, "ReturnConsumedCapacity");
    return choice.data && !slice_equal(choice, SLICE("NONE"));
}

/* Opens an object with the figure in it. */
static void begin_units(struct buf *out, double units, const char *twin) {
    buf_printf(out, "{\"CapacityUnits\":%.1f", units);
    if (twin)
        buf_printf(out, ",\"%s\":%.1f", twin, units);
}

static void add_indexes(struct buf *out, const struct line *line, bool local, const char *twin) {
    const struct definition *definition = line->table->definition;
    bool any = false;
    for (size_t i = 0; i < definition->index_count && i < COUNT_OF(line->units.indexes); i++) {
        if (definition->indexes[i].local != local || line->units.indexes[i] <= 0)
            continue;
        if (!any) {
            reply_member(out, local ? "LocalSecondaryIndexes" : "GlobalSecondaryIndexes");
            buf_add_byte(out, '{');
        }
        any = true;
        reply_member(out, definition->indexes[i].name);
        begin_units(out, line->units.indexes[i], twin);
        buf_add_byte(out, '}');
    }
    if (any)
        buf_add_byte(out, '}');
}

static void add_vector_indexes(struct buf *out, const struct line *line) {
    const struct definition *definition = line->table->definition;
    const double *bytes = line->units.vector_bytes;
    bool any = false;
    for (size_t i = 0, n = 0; i < definition->index_count && n < VECTOR_INDEX_QUOTA; i++) {
        if (!index_is_vector(&definition->indexes[i]) || bytes[n++] <= 0)
            continue;
        buf_add_text(out, any ? "" : ",\"VectorIndexes\":{");
        any = true;
        reply_member(out, definition->indexes[i].name);
        buf_printf(out, "{\"VectorWriteRequestBytes\":%.1f}", bytes[n - 1]);
    }
    buf_add_text(out, any ? "}" : "");
}

static void add_line(struct request *request, const struct line *line, const char *twin) {
    struct buf *out = request->out;
    begin_units(out, units_total(&line->units), twin);
    buf_printf(out, ",\"TableName\":\"%s\"", line->table->name);
    if (json_says(request->input, "ReturnConsumedCapacity", "INDEXES")) {
        reply_member(out, "Table");
        begin_units(out, line->units.table, twin);
        buf_add_byte(out, '}');
        add_indexes(out, line, true, twin);
        add_indexes(out, line, false, twin);
        add_vector_indexes(out, line);
    }
    buf_add_byte(out, '}');
}

void reply_consumed(struct request *request, const struct table *table, const struct units *units) {
    request->trace.capacity += units_total(units);
    if (!wanted(request))
        return;
    reply_member(request->out, "ConsumedCapacity");
    add_line(request, &(struct line){table, *units}, NULL);
}

void reply_searched(struct request *request, uint64_t bytes) {
    if (!wanted(request))
        return;
    reply_member(request->out, "ConsumedCapacity");
    buf_printf(request->out, "{\"VectorSearchRequestBytes\":%.1f}", (double)bytes);
}

static struct line *line_at(const struct bill *bill, size_t position) {
    bool exists = position < bill->lines.size / sizeof(struct line);
    return exists ? (struct line *)bill->lines.data + position : NULL;
}

void units_add(struct units *sum, const struct units *more) {
    sum->table += more->table;
    for (size_t i = 0; i < COUNT_OF(sum->indexes); i++)
        sum->indexes[i] += more->indexes[i];
    for (size_t i = 0; i < COUNT_OF(sum->vector_bytes); i++)
        sum->vector_bytes[i] += more->vector_bytes[i];
}

void bill_add(struct bill *bill, const struct table *table, const struct units *units) {
    struct line *line;
    for (size_t at = 0; (line = line_at(bill, at)); at++) {
        if (line->table->id != table->id)
            continue;
        units_add(&line->units, units);
        return;
    }
    struct line first = {table, *units};
    buf_add(&bill->lines, &first, sizeof first);
}

void bill_free(struct bill *bill) {
    buf_free(&bill->lines);
}

void reply_bill(struct request *request, const struct bill *bill, const char *twin) {
    const struct line *line;
    for (size_t at = 0; (line = line_at(bill, at)); at++)
        request->trace.capacity += units_total(&line->units);
    if (!wanted(request))
        return;
    request->out->failed |= bill->lines.failed;
    reply_member(request->out, "ConsumedCapacity");
    buf_add_byte(request->out, '[');
    for (size_t at = 0; (line = line_at(bill, at)); at++) {
        reply_next(request->out);
        add_line(request, line, twin);
    }
    buf_add_byte(request->out, ']');
}
