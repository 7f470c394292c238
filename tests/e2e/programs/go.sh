# go test compiles the standard library's network code, and runs a server and its client.
# needs: go
export GOPROXY=off CGO_ENABLED=0
echo 'module example' >go.mod
cat >echo_test.go <<'END'
package example

import (
	"io"
	"net"
	"testing"
)

func TestEcho(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		peer, _ := listener.Accept()
		io.Copy(peer, peer)
		peer.Close()
	}()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	client.Write([]byte("ping"))
	client.(*net.TCPConn).CloseWrite()
	if reply, err := io.ReadAll(client); string(reply) != "ping" {
		t.Fatal(reply, err)
	}
}
END
go test -vet=off -v . | tee log
grep -q -- '--- PASS: TestEcho' log
