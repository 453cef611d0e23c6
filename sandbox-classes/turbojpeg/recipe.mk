$(call class_jars,turbojpeg): build/sandboxed/libturbojpeg.so

build/turbojpeg.jar: tools/sources.lock | setup-build
	mkdir -p $(@D) && cp $(call source,turbojpeg-java)/turbojpeg.jar $@

# The source package lacks the headers that `javac -h` makes. The glue needs only TJ's constants.
TURBOJPEG_HEADER := build/turbojpeg/java/org_libjpegturbo_turbojpeg_TJ
$(TURBOJPEG_HEADER).h: build/turbojpeg.jar
	mkdir -p $(@D) && touch $(patsubst %,$(TURBOJPEG_HEADER)%.h,Compressor Decompressor Transformer)
	javap -constants -cp $< org.libjpegturbo.turbojpeg.TJ | \
	  sed -n 's/.* int \(\w*\) = \(.*\);/#define $(basename $(@F))_\1 \2/p' >$@

# Its SIMD code is assembly.
build/%/jpeg/libturbojpeg.a: $(call parts,turbojpeg) $(COMPILER)
	$(call cmake_archive,$(PARTS)/glue,turbojpeg-static,-DWITH_SIMD=OFF -DENABLE_SHARED=OFF)

build/%/libturbojpeg.so: build/%/jpeg/libturbojpeg.a $(TURBOJPEG_HEADER).h $(call parts,turbojpeg)
	$(LINK) -w -shared $(REPLACED) -I$(<D) -Ibuild/turbojpeg $(PARTS)/glue/turbojpeg-jni.c $< -o $@
