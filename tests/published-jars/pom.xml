<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-sandbox-classes</artifactId>
    <version>0.1.0</version>
    <relativePath>../../sandbox-classes</relativePath>
  </parent>
  <artifactId>cheri-jni-jar-tests</artifactId>
  <description>Other people's jars, unchanged, over the ready-made sandbox classes and in helper processes.</description>

  <dependencies>
    <dependency>
      <groupId>org.xerial</groupId>
      <artifactId>sqlite-jdbc</artifactId>
      <version>3.50.2.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.xerial.snappy</groupId>
      <artifactId>snappy-java</artifactId>
      <version>1.1.10.8</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
      <version>1.6.0-1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.rocksdb</groupId>
      <artifactId>rocksdbjni</artifactId>
      <version>11.8.1</version>
      <classifier>linux64</classifier>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- A JVM reads its policy once, and each test class has its own. -->
          <reuseForks>false</reuseForks>
        </configuration>
        <executions>
          <execution>
            <id>default-test</id>
            <configuration>
              <excludedGroups>process-only</excludedGroups>
            </configuration>
          </execution>
          <!-- The jars' own libraries. They need no source, so sqlite-jdbc can be a later one. -->
          <execution>
            <id>process</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <groups>process | process-only</groups>
              <excludedGroups>capability-only</excludedGroups>
              <argLine>${test.jvmArgs} "-javaagent:${cheri.jars}/cheri-jni.jar=strict" -Dtests.process=true</argLine>
              <classpathDependencyExcludes>org.xerial:sqlite-jdbc</classpathDependencyExcludes>
              <additionalClasspathDependencies>
                <dependency>
                  <groupId>org.xerial</groupId>
                  <artifactId>sqlite-jdbc</artifactId>
                  <version>3.54.1.0</version>
                </dependency>
              </additionalClasspathDependencies>
              <reportNameSuffix>process</reportNameSuffix>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
