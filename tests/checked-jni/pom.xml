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
          <argLine>-Xmx512m -Djava.library.path=${suites.natives}/sandboxed ${test.jvmArgs}</argLine>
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
</project>
