// Goroutines that wait for a reply, for room and for a connection, beside connections that are idle.
// It prints the addresses of its two listeners.
package main

import (
	"fmt"
	"net"
	"time"
)

var kept []net.Conn

func connect(listener net.Listener) (client, server net.Conn) {
	client, _ = net.Dial("tcp", listener.Addr().String())
	server, _ = listener.Accept()
	kept = append(kept, client, server)
	return
}

func awaitReply(link net.Conn) { link.Read(make([]byte, 1)) }

func flood(link net.Conn) { link.Write(make([]byte, 32<<20)) }

func admit(listener net.Listener) { listener.Accept() }

func main() {
	asked, _ := net.Listen("tcp", "127.0.0.1:0")
	other, _ := net.Listen("tcp", "127.0.0.1:0")
	for i := 0; i < 3; i++ {
		connect(other)
		client, server := connect(asked)
		client.Write([]byte("?"))
		server.Read(make([]byte, 1))
		go awaitReply(client)
	}
	client, _ := connect(other)
	go flood(client)
	go admit(other)
	fmt.Println("ready", asked.Addr(), other.Addr())
	time.Sleep(time.Hour)
}
