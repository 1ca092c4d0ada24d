# The kernels are built by clang, and the rest by $(CXX), which may be g++.
CLANG = $(shell pkg-config --variable=clang cube)

consumer: main.cpp kernels.o
	$(CXX) $(shell pkg-config --cflags cube) $^ $(shell pkg-config --libs cube) -o $@

kernels.o: kernels.cpp
	$(CLANG) -fplugin=$(shell pkg-config --variable=plugin cube) $(shell pkg-config --cflags cube) -c $<
