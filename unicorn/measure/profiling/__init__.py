"""Where a program's time goes: to which of its functions, and to a JVM's collector and compiler."""
