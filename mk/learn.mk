# `ambit learn` reads a TLS server name with the gate's own parser.
$(COMPILER_LIBRARY): $(call objects,enforcer/gate/wire/hello.c enforcer/gate/wire/cursor.c)
