<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>cheri-jni-suites</artifactId>
  <name>CHERI JNI test suites</name>

  <properties>
    <!-- CMake builds the native side there. -->
    <suites.natives>${cheri.stage}/../tests/checked-jni</suites.natives>
    <test.jvmArgs/>
    <surefire.timeout>1200</surefire.timeout>
    <maven.install.skip>true</maven.install.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>cherijni</groupId>
      <artifactId>cheri-jni</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>-Xmx512m -Djava.library.path=${suites.natives}/sandboxed:${suites.natives}/plain ${test.jvmArgs}</argLine>
          <systemPropertyVariables>
            <suites.natives>${suites.natives}</suites.natives>
          </systemPropertyVariables>
          <environmentVariables>
            <SUITES_GRANTED>granted</SUITES_GRANTED>
            <SUITES_SECRET>secret</SUITES_SECRET>
          </environmentVariables>
        </configuration>
        <executions>
          <!-- The same expectations hold with no sandbox, which shows that they are the JNI's. -->
          <execution>
            <id>plain-jni</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <groups>conformance</groups>
              <argLine>-Xmx512m -Xcheck:jni -Dsuites.plain=true ${test.jvmArgs}</argLine>
              <reportNameSuffix>plain</reportNameSuffix>
              <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
            </configuration>
          </execution>
          <!-- The plain builds, in helper processes. -->
          <execution>
            <id>process</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <groups>conformance | misuse</groups>
              <argLine>-Xmx512m -Djava.library.path=${suites.natives}/plain -Dsuites.isolation=process ${test.jvmArgs}</argLine>
              <reportNameSuffix>process</reportNameSuffix>
              <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
            </configuration>
          </execution>
          <!-- What the runtime does for JamVM uses only the JNI, so HotSpot can test it. -->
          <execution>
            <id>lax-jvm</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <groups>conformance</groups>
              <argLine>-Xmx512m -Djava.library.path=${suites.natives}/sandboxed -Dcherijni.laxJvm=true ${test.jvmArgs}</argLine>
              <reportNameSuffix>lax</reportNameSuffix>
              <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- For `make test-sanitizers`: a copy of the jar that holds the sanitized runtime. -->
    <profile>
      <id>sanitized</id>
      <activation>
        <property>
          <name>sanitized.jar</name>
        </property>
      </activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <configuration>
              <classpathDependencyExcludes>cherijni:cheri-jni</classpathDependencyExcludes>
              <additionalClasspathElements>${sanitized.jar}</additionalClasspathElements>
              <systemPropertyVariables>
                <suites.sanitized>true</suites.sanitized>
              </systemPropertyVariables>
              <environmentVariables>
                <LD_PRELOAD>${sanitized.preload}</LD_PRELOAD>
                <!-- The JVM frees little when it ends, and handles its own signals. -->
                <ASAN_OPTIONS>detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:quarantine_size_mb=32</ASAN_OPTIONS>
                <UBSAN_OPTIONS>print_stacktrace=1</UBSAN_OPTIONS>
              </environmentVariables>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
