// walk FOLDER: hashes every file below the folder in four goroutines, and prints the count and the sum of the hashes.
package main

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"log"
	"os"
	"path/filepath"
)

const workers = 4

type total struct{ files, sum uint32 }

func hashFiles(paths <-chan string, totals chan<- total) {
	var mine total
	for path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		mine.files++
		mine.sum += crc32.ChecksumIEEE(content)
	}
	totals <- mine
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: walk FOLDER")
	}
	paths, totals := make(chan string, 64), make(chan total)
	for i := 0; i < workers; i++ {
		go hashFiles(paths, totals)
	}
	err := filepath.WalkDir(os.Args[1], func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths <- path
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	close(paths)
	var all total
	for i := 0; i < workers; i++ {
		part := <-totals
		all.files += part.files
		all.sum += part.sum
	}
	fmt.Println(all.files, all.sum)
}
