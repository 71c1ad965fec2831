// Command bare is the least HTTP server in Go, which a function's start is measured against.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	log.Fatal(http.ListenAndServe(os.Getenv("PORT"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
}
