<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-sandbox-classes</artifactId>
    <version>0.1.0</version>
    <relativePath>../../sandbox-classes</relativePath>
  </parent>
  <artifactId>cheri-jni-format-1-tests</artifactId>
  <description>Sandbox classes from the released compiler, on today's runtime.</description>

  <dependencies>
    <dependency>
      <groupId>org.xerial</groupId>
      <artifactId>sqlite-jdbc</artifactId>
      <version>3.50.2.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>${test.jvmArgs} "-Djava.library.path=${cheri.build}/format-1"</argLine>
          <!-- A JVM reads its policy once, and each test class has its own. -->
          <reuseForks>false</reuseForks>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
