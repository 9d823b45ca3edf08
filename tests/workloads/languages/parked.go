// Goroutines that wait in known ways and time it themselves. Usage: parked SECONDS SLEEPERS [PAUSE]
//
// It prints "ready", and works once a line arrives. With no seconds it only keeps its goroutines
// parked, and prints Go's own profile of them.
package main

import (
	"bufio"
	"fmt"
	"math/rand"
	"net"
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

var (
	stock    sync.Mutex
	prices   sync.RWMutex
	orders   = make(chan int)
	offers   = make(chan int)
	never    = make(chan int)
	restock  = sync.NewCond(new(sync.Mutex))
	finished sync.WaitGroup
)

var shortestPause = 20 * time.Millisecond

func pause() { time.Sleep(shortestPause + time.Duration(rand.Int63n(int64(shortestPause)))) }

//go:noinline
func askSupplier() { pause() }

//go:noinline
func reserve() (waited time.Duration) {
	start := time.Now()
	stock.Lock()
	waited = time.Since(start)
	askSupplier()
	stock.Unlock()
	return
}

//go:noinline
func takeOrder() { <-orders }

//go:noinline
func takeOffer() {
	select {
	case <-offers:
	case <-never:
	}
}

//go:noinline
func readReply(connection net.Conn) { connection.Read(make([]byte, 1)) }

//go:noinline
func rest() { pause() }

//go:noinline
func readPrices() { prices.RLock() }

//go:noinline
func awaitRestock() { restock.L.Lock(); restock.Wait() }

//go:noinline
func sleeper(depth int) {
	if depth > 0 {
		sleeper(depth - 1)
	}
	<-never
}

func connect() (client, server net.Conn) {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	client, _ = net.Dial("tcp", listener.Addr().String())
	server, _ = listener.Accept()
	return
}

func timed(wait func()) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		wait()
		return time.Since(start)
	}
}

func supply(give func()) {
	for {
		pause()
		give()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	sleepers, _ := strconv.Atoi(os.Args[2])
	if len(os.Args) > 3 {
		shortestPause, _ = time.ParseDuration(os.Args[3])
	}
	input := bufio.NewReader(os.Stdin)

	prices.Lock()
	go readPrices()
	go awaitRestock()
	for i := 0; i < sleepers; i++ {
		go sleeper(i % 3)
	}
	if seconds == 0 {
		stock.Lock()
		go reserve()
		go takeOrder()
		go takeOffer()
		client, server := connect()
		defer server.Close()
		go readReply(client)
		go time.Sleep(time.Hour)
	}
	time.Sleep(100 * time.Millisecond)
	fmt.Println("ready")
	input.ReadString('\n')
	fmt.Printf("addresses %p %p %p\n", &stock, &prices, orders)
	if seconds == 0 {
		pprof.Lookup("goroutine").WriteTo(os.Stdout, 2)
		return
	}

	var isOver atomic.Bool
	var mutex, channel, selection, network, sleep atomic.Int64
	repeat := func(total *atomic.Int64, wait func() time.Duration) {
		finished.Add(1)
		go func() {
			for !isOver.Load() {
				total.Add(int64(wait()))
				pause()
			}
			finished.Done()
		}()
	}
	for i := 0; i < 3; i++ {
		repeat(&mutex, reserve)
	}
	// Several of each kind, whose errors of sampling partly cancel.
	for i := 0; i < 4; i++ {
		client, server := connect()
		repeat(&channel, timed(takeOrder))
		repeat(&selection, timed(takeOffer))
		repeat(&network, timed(func() { readReply(client) }))
		repeat(&sleep, timed(rest))
		go supply(func() { pause(); orders <- 1 })
		go supply(func() { pause(); offers <- 1 })
		go supply(func() { pause(); server.Write([]byte{1}) })
	}
	// In steps, so that a machine that stands still does not use the time up.
	for left := seconds; left > 0; left -= 0.05 {
		time.Sleep(50 * time.Millisecond)
	}
	isOver.Store(true)
	finished.Wait()
	fmt.Printf("mutex %d\nchannel %d\nselect %d\nnetwork %d\nsleep %d\n",
		mutex.Load(), channel.Load(), selection.Load(), network.Load(), sleep.Load())
}
