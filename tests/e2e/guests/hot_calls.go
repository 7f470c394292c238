// As hot_calls.c.
package main

import (
	"os"
	"strconv"
	"syscall"
)

func main() {
	var status syscall.Stat_t
	bytes := make([]byte, 64)

	for left, _ := strconv.Atoi(os.Args[1]); left > 0; left-- {
		fd, _ := syscall.Open("/etc/passwd", syscall.O_RDONLY, 0)
		size, _ := syscall.Read(fd, bytes)
		if size <= 0 || syscall.Fstat(fd, &status) != nil || syscall.Close(fd) != nil {
			os.Exit(1)
		}
	}
}
