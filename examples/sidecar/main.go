// Sidecar stands for a service in any language. It knows nothing of elections:
// the daemon beside each replica calls it, but only the leader's does.
//
//	go run ./examples/sidecar &
//	go run ./cmd/leadcron run -c examples/sidecar/leadcron.yaml
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"
)

func main() {
	address := flag.String("listen", "localhost:8081", "the address to serve on")
	flag.Parse()

	mux := http.NewServeMux()
	mux.HandleFunc("POST /tasks/reindex", func(_ http.ResponseWriter, r *http.Request) {
		// Answer when the work is done: any status but 2xx makes the run a failure.
		// r.Context() ends if the daemon loses its leadership.
		fmt.Printf("reindexing for %q in term %q\n", r.Header.Get("Idempotency-Key"), r.Header.Get("Leadcron-Term"))
	})
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	log.Fatal((&http.Server{Handler: mux, ReadTimeout: 10 * time.Second}).Serve(listener))
}
