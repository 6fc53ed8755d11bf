CFLAGS = -O1 -flto

program: main.o libanswer.a
	$(CXX) -flto $^ -o $@
	strip $@

libanswer.a: answer.o
	$(AR) rcs $@ $^
