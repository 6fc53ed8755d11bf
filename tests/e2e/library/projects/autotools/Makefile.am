lib_LTLIBRARIES = libanswer.la
libanswer_la_SOURCES = answer.c
check_PROGRAMS = check_answer
check_answer_LDADD = libanswer.la
TESTS = check_answer
