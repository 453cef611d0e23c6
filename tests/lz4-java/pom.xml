<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>cherijni</groupId>
  <artifactId>cheri-jni-lz4-java-tests</artifactId>
  <version>0.1.0</version>
  <description>
    lz4-java's own JUnit tests, unchanged. They demand the native library, and the strict agent
    loads none but the sandbox class.
  </description>

  <properties>
    <cheri.build>${project.basedir}/../../build</cheri.build>
    <maven.compiler.release>8</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.8.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.carrotsearch.randomizedtesting</groupId>
      <artifactId>randomizedtesting-runner</artifactId>
      <version>2.7.8</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <testSourceDirectory>${lz4.sources}/test</testSourceDirectory>
    <testResources>
      <testResource>
        <directory>${lz4.sources}/test-resources</directory>
      </testResource>
    </testResources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <argLine>"-javaagent:${cheri.build}/stage/share/java/cheri-jni.jar=strict" -Dtests.seed=1</argLine>
          <additionalClasspathElements>
            <element>${cheri.build}/sandboxed/cheri-jni-lz4-java.jar</element>
          </additionalClasspathElements>
          <failIfNoTests>true</failIfNoTests>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
