# Tests of the ready-made classes that take too long to build and download for every change.

.PHONY: test-classes test-lz4-java
test-classes: $(call class_jars,lz4-java netty-epoll sqlite-jdbc zstd-jni) jar
test-classes: ## Test zstd-jni, lz4-java, Netty and sqlite-jdbc over their ready-made jars
	$(MVN_TEST) -Pready-made -pl tests/ready-made,tests/published-jars -am -Dtests.sqliteJar=true \
	  $(ONLY)'cherijni/readymade/*Test,cherijni/jars/Sqlite*Test'
	$(MAKE) test-lz4-java

test-lz4-java: $(call class_jars,lz4-java) jar
	$(MVN) -f tests/lz4-java test "-Djvm=$(LAUNCHER)" -Dlz4.sources=$(call source,lz4-java)/src
