<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>cheri-jni-sandbox-classes</artifactId>
  <packaging>pom</packaging>

  <modules>
    <module>sum</module>
    <module>matrix</module>
    <module>zlib</module>
    <module>demo</module>
  </modules>

  <properties>
    <!-- Where classes.mk puts each variant of a library. -->
    <cheri.build>${maven.multiModuleProjectDirectory}/build</cheri.build>
  </properties>

  <dependencies>
    <dependency>
      <groupId>cherijni</groupId>
      <artifactId>cheri-jni</artifactId>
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
          <argLine>${test.jvmArgs} "-Djava.library.path=${cheri.build}/sandboxed"</argLine>
          <systemPropertyVariables>
            <cheri.build>${cheri.build}</cheri.build>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
