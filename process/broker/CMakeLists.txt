# Starts and confines a helper, and makes the system calls that it may not make itself.
