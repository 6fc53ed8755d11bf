/* These are the exit statuses of `ambit`. */
#pragma once

enum status {
    STATUS_YES = 0,
    STATUS_NO = 1,
    STATUS_CANNOT_ANSWER = 2,
    STATUS_CANNOT_LAUNCH = 125,
};
