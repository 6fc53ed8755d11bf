# `ambit learn` reads a TLS server name with the gate's own parser.
$(COMPILER_LIBRARY): $(call objects,enforcer/services/gate/wire/hello.c enforcer/services/gate/wire/cursor.c)
