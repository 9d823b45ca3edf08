// shop PORT MODE fault|twin [UPSTREAM]: a service on net/http.
package main

import (
	"crypto/sha512"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

var (
	rates    sync.Mutex
	document = make([]byte, 400_000)
	slots    = make(chan bool, 10)
)

//go:noinline
func refreshRates(faulty bool) {
	rates.Lock()
	defer rates.Unlock()
	if faulty {
		time.Sleep(150 * time.Millisecond)
	}
}

//go:noinline
func rebuildRates(faulty bool) {
	rates.Lock()
	defer rates.Unlock()
	for began := time.Now(); faulty && time.Since(began) < 120*time.Millisecond; {
		sha512.Sum512(document)
	}
}

func convert(w http.ResponseWriter, _ *http.Request) {
	rates.Lock()
	defer rates.Unlock()
	io.WriteString(w, "ok")
}

func checkStock(w http.ResponseWriter, _ *http.Request) {
	response, err := http.Get("http://" + os.Args[4])
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	io.Copy(w, response.Body)
}

func sign(w http.ResponseWriter, _ *http.Request) {
	sum := sha512.Sum512(document)
	w.Write(sum[:])
}

//go:noinline
func acquireSlot() {
	slots <- true
}

func search(w http.ResponseWriter, _ *http.Request) {
	acquireSlot()
	time.Sleep(8 * time.Millisecond)
	<-slots
	io.WriteString(w, "ok")
}

func main() {
	handlers := map[string]http.HandlerFunc{
		"mutex": convert, "rebuild": convert,
		"upstream": checkStock, "compute": sign, "pool": search,
	}
	if os.Args[3] == "fault" {
		slots = make(chan bool, 1)
	}
	go func() {
		for os.Args[2] == "mutex" {
			time.Sleep(200 * time.Millisecond)
			refreshRates(os.Args[3] == "fault")
		}
	}()
	go func() {
		for os.Args[2] == "rebuild" {
			time.Sleep(200 * time.Millisecond)
			rebuildRates(os.Args[3] == "fault")
		}
	}()
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], handlers[os.Args[2]]))
}
