#include "index/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "index/base/bytes.h"

__attribute__((format(printf, 3, 0))) static void append(char *text, size_t room,
                                                         const char *format, va_list args) {
    size_t used = strlen(text);
    int wanted = vsnprintf(text + used, room - used, format, args);
    if (wanted >= 0 && used + (size_t)wanted >= room)
        text[utf8_cut((struct slice){text, room - 1}, room - 2)] = '\0';
}

__attribute__((format(printf, 3, 4))) static void append_text(char *text, size_t room,
                                                              const char *format, ...) {
    va_list args;
    va_start(args, format);
    append(text, room, format, args);
    va_end(args);
}

/* Formats apart from `err`, so that an argument may be its old message. */
__attribute__((format(printf, 3, 0))) static void fill(struct error *err, enum status status,
                                                       const char *format, va_list args) {
    char message[sizeof err->message];
    message[0] = '\0';
    append(message, sizeof message, format, args);
    memcpy(err->message, message, strlen(message) + 1);
    err->status = status;
    err->hint[0] = '\0';
}

void error_set(struct error *err, enum status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fill(err, status, format, args);
    va_end(args);
}

static enum status status_of_errno(int errnum) {
    switch (errnum) {
    case ENOSPC:
    case EDQUOT:
        return ERR_NO_SPACE;
    case ENOMEM:
        return ERR_NO_MEMORY;
    case EACCES:
        return ERR_ACCESS;
    case EROFS:
        return ERR_READ_ONLY;
    case ENOENT:
        return ERR_NOT_FOUND;
    default:
        return ERR_IO;
    }
}

int error_set_errno(struct error *err, int errnum, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fill(err, status_of_errno(errnum), format, args);
    va_end(args);
    append_text(err->message, sizeof err->message, ": %s", strerror(errnum));
    return (int)err->status;
}

void error_hint(struct error *err, const char *format, ...) {
    if (err->hint[0])
        append_text(err->hint, sizeof err->hint, " ");
    va_list args;
    va_start(args, format);
    append(err->hint, sizeof err->hint, format, args);
    va_end(args);
}

void error_prefix(struct error *err, const char *format, ...) {
    char message[sizeof err->message] = "";
    va_list args;
    va_start(args, format);
    append(message, sizeof message, format, args);
    va_end(args);
    append_text(message, sizeof message, "%s", err->message);
    memcpy(err->message, message, sizeof message);
}

const char *status_exception(enum status status) {
    static const char *const names[ERR_IO + 1] = {
        [ERR_SERIALIZATION] = "SerializationException",
        [ERR_UNKNOWN_OPERATION] = "UnknownOperationException",
        [ERR_CONDITION] = "ConditionalCheckFailedException",
        [ERR_TRANSACTION_CANCELED] = "TransactionCanceledException",
        [ERR_CONFLICT] = "TransactionConflictException",
        [ERR_IDEMPOTENCY] = "IdempotentParameterMismatchException",
        [ERR_NOT_FOUND] = "ResourceNotFoundException",
        [ERR_IN_USE] = "ResourceInUseException",
        [ERR_NOT_EMPTY] = "ResourceInUseException",
        [ERR_BUSY] = "ResourceInUseException",
        [ERR_TRIMMED] = "TrimmedDataAccessException",
        [ERR_EXPIRED_ITERATOR] = "ExpiredIteratorException",
        [ERR_THROTTLED] = "ProvisionedThroughputExceededException",
        [ERR_LIMIT] = "LimitExceededException",
        [ERR_ACCESS] = "AccessDeniedException",
        [ERR_READ_ONLY] = "AccessDeniedException",
        [ERR_NO_SPACE] = "InternalServerError",
        [ERR_NO_MEMORY] = "InternalServerError",
        [ERR_INTERRUPTED] = "InternalServerError",
        [ERR_CORRUPT] = "InternalServerError",
        [ERR_IO] = "InternalServerError",
    };
    return names[status] ? names[status] : "ValidationException";
}
