<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-sandbox-classes</artifactId>
    <version>0.1.0</version>
    <relativePath>../../sandbox-classes</relativePath>
  </parent>
  <artifactId>cheri-jni-ready-made-tests</artifactId>
  <description>Published jars under the agent, with the larger ready-made jars beside them.</description>

  <dependencies>
    <dependency>
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
      <version>1.5.2-5</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.8.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.netty</groupId>
      <artifactId>netty-transport-native-epoll</artifactId>
      <version>4.1.118.Final</version>
      <classifier>linux-x86_64</classifier>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>
            ${test.jvmArgs} "-javaagent:${cheri.jars}/cheri-jni.jar=strict"
            "-Dcherijni.policy=${project.basedir}/test.policy"
          </argLine>
          <additionalClasspathElements>
            <element>${cheri.build}/sandboxed/cheri-jni-lz4-java.jar</element>
            <element>${cheri.build}/sandboxed/cheri-jni-netty-epoll.jar</element>
            <element>${cheri.build}/sandboxed/cheri-jni-zstd-jni.jar</element>
          </additionalClasspathElements>
          <reuseForks>false</reuseForks>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
