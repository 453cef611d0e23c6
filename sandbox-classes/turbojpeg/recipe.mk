.PHONY: turbojpeg
turbojpeg: build/sandboxed/libturbojpeg.so build/turbojpeg.jar jar ## Build the sandbox class for TurboJPEG

build/turbojpeg.jar: tools/sources.lock | setup-build
	mkdir -p $(@D) && cp $(call source,turbojpeg-java)/turbojpeg.jar $@

# The source package lacks the headers that `javac -h` makes. The glue needs only TJ's constants.
TURBOJPEG_HEADER := build/turbojpeg/java/org_libjpegturbo_turbojpeg_TJ
$(TURBOJPEG_HEADER).h: build/turbojpeg.jar
	mkdir -p $(@D) && touch $(patsubst %,$(TURBOJPEG_HEADER)%.h,Compressor Decompressor Transformer)
	javap -constants -cp $< org.libjpegturbo.turbojpeg.TJ | \
	  sed -n 's/.* int \(\w*\) = \(.*\);/#define $(basename $(@F))_\1 \2/p' >$@

build/%/libturbojpeg.so: build/%/jpeg/libturbojpeg.a $(TURBOJPEG_HEADER).h
	$(LINK) -w -shared -I$(<D) -Ibuild/turbojpeg $(call source,libjpeg-turbo)/turbojpeg-jni.c $< -o $@
