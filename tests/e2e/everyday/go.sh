# shellcheck shell=bash
cat >main.go <<'GO'
package main

import ("fmt"; "os/exec")

func main() {
    results := make(chan string)
    for i := 0; i < 4; i++ {
        go func() { text, _ := exec.Command("printf", "ab").Output(); results <- string(text) }()
    }
    fmt.Print(<-results + <-results + <-results + <-results)
}
GO
[[ $(CGO_ENABLED=0 go run main.go) == abababab ]]
