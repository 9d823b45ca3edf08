// Goroutines that wait in known ways and time it themselves. Usage: parked SECONDS SLEEPERS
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

func pause() { time.Sleep(time.Duration(20+rand.Intn(20)) * time.Millisecond) }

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
	client, server := connect()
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

	end := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	var totals [7]time.Duration
	for i, wait := range []func() time.Duration{
		reserve, reserve, reserve, timed(takeOrder), timed(takeOffer),
		timed(func() { readReply(client) }), timed(rest),
	} {
		total, wait := &totals[i], wait
		finished.Add(1)
		go func() {
			for time.Now().Before(end) {
				*total += wait()
				pause()
			}
			finished.Done()
		}()
	}
	go supply(func() { pause(); orders <- 1 })
	go supply(func() { pause(); offers <- 1 })
	go supply(func() { pause(); server.Write([]byte{1}) })
	finished.Wait()
	fmt.Printf("mutex %d\nchannel %d\nselect %d\nnetwork %d\nsleep %d\n",
		totals[0]+totals[1]+totals[2], totals[3], totals[4], totals[5], totals[6])
}
