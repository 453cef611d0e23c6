# The examples that download a whole framework. They take the jars from the local Maven repository,
# as an application would.

CODEC_JARS := $(call class_jars,zstd-jni lz4-java snappy-java)
INSTALL_FILE := org.apache.maven.plugins:maven-install-plugin:3.1.4:install-file

.PHONY: install-codecs example-kafka example-spark
install-codecs: $(CODEC_JARS) jar
	$(STEP) "Installing cheri-jni in the local Maven repository" $(MVN) -N $(INSTALL_FILE) \
	  -Dfile=$(JAR) -DgroupId=cherijni -DartifactId=cheri-jni -Dversion=$(VERSION) -Dpackaging=jar -DgeneratePom
	for jar in $(CODEC_JARS); do \
	  $(STEP) "Installing $$jar there" $(MVN) -N $(INSTALL_FILE) -Dfile=$$jar || exit; \
	done

build_example = rm -rf examples/$1/target && $(STEP) "Building examples/$1" $(MVN) -f examples/$1 compile

example-kafka: install-codecs ## Write and read Kafka's record batches with sandboxed codecs
	$(call build_example,kafka)
	cd examples/kafka/target && "$(LAUNCHER)" -javaagent:jars/cheri-jni-$(VERSION).jar=strict \
	  -cp 'classes:jars/*' example.RecordBatches

example-spark: install-codecs ## Run a Spark job with plain and with sandboxed codecs, on good and bad input
	$(call build_example,spark)
	examples/spark/run.sh $(JVM_ARGS)
