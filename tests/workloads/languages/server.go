// An HTTP server whose requests share a lock and ask another goroutine. Usage: server ADDRESS
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"sync"
)

var (
	mutex  sync.Mutex
	visits = map[string]int{}
	ids    = make(chan int)
)

func count(path string) int {
	mutex.Lock()
	defer mutex.Unlock()
	visits[path]++
	return visits[path]
}

func handle(response http.ResponseWriter, request *http.Request) {
	json.NewEncoder(response).Encode(map[string]int{"id": <-ids, "visits": count(request.URL.Path)})
}

func main() {
	go func() {
		for id := 0; ; id++ {
			ids <- id
		}
	}()
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(handle)))
}
