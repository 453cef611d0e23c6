<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>cheri-jni-scan</artifactId>
  <name>CHERI JNI scan</name>
  <description>Finds the native libraries in jars, and writes a starting policy.</description>

  <dependencies>
    <dependency>
      <groupId>cherijni</groupId>
      <artifactId>cheri-jni-agent</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <!-- Their paths, TARGET/NAME.policy, tell which libraries `make TARGET` has a class for. -->
      <resource>
        <directory>../../sandbox-classes</directory>
        <targetPath>META-INF/cheri-jni/recipes</targetPath>
        <includes>
          <include>*/*.policy</include>
        </includes>
      </resource>
    </resources>
  </build>
</project>
