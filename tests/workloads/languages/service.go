// Two goroutines that compute, share a lock and sleep. Usage: service SECONDS
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"sort"
	"sync"
	"syscall"
	"time"
)

type store struct {
	sync.Mutex
	counts map[string]int
}

// It sleeps in the kernel: time.Sleep would park the goroutine and free the thread.
func inlined() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 2e6}, nil)
}

//go:noinline
func (s *store) save(key string) {
	s.Lock()
	defer s.Unlock()
	inlined()
	s.counts[key]++
}

//go:noinline
func parse(request int) string {
	var words []string
	for i := 0; i < 1500; i++ {
		words = append(words, fmt.Sprint(i*request%9973))
	}
	text, _ := json.Marshal(words)
	json.Unmarshal(text, &words)
	sort.Strings(words)
	return words[750]
}

//go:noinline
func serve(s *store, end time.Time) {
	for request := 1; time.Now().Before(end); request++ {
		s.save(parse(request))
	}
}

func main() {
	duration, _ := time.ParseDuration(os.Args[1] + "s")
	end := time.Now().Add(duration)
	s := &store{counts: map[string]int{}}
	fmt.Println("ready")
	go serve(s, end)
	serve(s, end)
}
