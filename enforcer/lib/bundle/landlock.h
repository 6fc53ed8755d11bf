/* These are Landlock's rights over files. The system's header may be older than the kernel. */
#pragma once

enum landlock_right {
    RIGHT_EXECUTE = 1 << 0,
    RIGHT_WRITE_FILE = 1 << 1,
    RIGHT_READ_FILE = 1 << 2,
    RIGHT_READ_DIR = 1 << 3,
    RIGHT_REMOVE_DIR = 1 << 4,
    RIGHT_REMOVE_FILE = 1 << 5,
    RIGHT_MAKE_CHAR = 1 << 6,
    RIGHT_MAKE_DIR = 1 << 7,
    RIGHT_MAKE_REG = 1 << 8,
    RIGHT_MAKE_SOCK = 1 << 9,
    RIGHT_MAKE_FIFO = 1 << 10,
    RIGHT_MAKE_BLOCK = 1 << 11,
    RIGHT_MAKE_SYM = 1 << 12,
    RIGHT_REFER = 1 << 13,
    RIGHT_TRUNCATE = 1 << 14,
    RIGHT_IOCTL_DEV = 1 << 15,
    RIGHT_RESOLVE_UNIX = 1 << 16,
    ALL_RIGHTS = (1 << 17) - 1,
};

/* The rights that mean something on a file that is not a directory. */
#define RIGHTS_OF_FILES                                                                            \
    (RIGHT_EXECUTE | RIGHT_WRITE_FILE | RIGHT_READ_FILE | RIGHT_TRUNCATE | RIGHT_IOCTL_DEV |       \
     RIGHT_RESOLVE_UNIX)

/* The Landlock ABI version that brought each feature. */
enum landlock_abi {
    ABI_REFER = 2,
    ABI_TRUNCATE = 3,
    ABI_IOCTL_DEV = 5,
    ABI_SCOPES = 6,
    ABI_RESOLVE_UNIX = 9,
};
