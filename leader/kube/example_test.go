package kube_test

import (
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/leader/kube"
)

func ExampleNew() {
	// In a pod, leave out REST.
	b, err := kube.New(kube.Config{Role: "billing", REST: &rest.Config{Host: "https://127.0.0.1:6443"}})
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()
	fmt.Println(b.Role()) // nothing has connected yet
	// Output: billing
}
