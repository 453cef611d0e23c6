# What the tests of other people's jars need beside the ready-made classes.

TESTED_CLASSES += build/reference/libregex.so

build/%/libregex.so: tests/published-jars/src/test/c/regex.c $(COMPILER) | setup-test
	$(LINK) $(STRICT) -shared $< -lpcre2-8 -o $@
