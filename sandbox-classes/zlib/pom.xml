<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>cherijni</groupId>
    <artifactId>cheri-jni-sandbox-classes</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>cheri-jni-zlib</artifactId>
</project>
