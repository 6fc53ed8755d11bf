#include <cstdio>

extern "C" {
#include "answer.h"
}

int main()
{
    std::printf("answer %d\n", answer());
}
