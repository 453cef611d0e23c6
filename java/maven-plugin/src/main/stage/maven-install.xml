<?xml version="1.0" encoding="UTF-8"?>
<!-- Puts the jars beside this file into the local Maven repository: mvn -f maven-install.xml -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>cherijni</groupId>
  <artifactId>cheri-jni-install</artifactId>
  <version>@project.version@</version>
  <packaging>pom</packaging>

  <build>
    <defaultGoal>validate</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.4</version>
        <configuration>
          <groupId>cherijni</groupId>
          <version>${project.version}</version>
          <generatePom>true</generatePom>
        </configuration>
        <executions>
          <execution>
            <id>runtime</id>
            <phase>validate</phase>
            <goals>
              <goal>install-file</goal>
            </goals>
            <configuration>
              <file>cheri-jni.jar</file>
              <artifactId>cheri-jni</artifactId>
              <packaging>jar</packaging>
            </configuration>
          </execution>
          <execution>
            <id>plugin</id>
            <phase>validate</phase>
            <goals>
              <goal>install-file</goal>
            </goals>
            <configuration>
              <file>cheri-jni-maven-plugin.jar</file>
              <artifactId>cheri-jni-maven-plugin</artifactId>
              <packaging>maven-plugin</packaging>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
