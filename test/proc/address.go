package proc

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var handedOut sync.Map

// FreeAddress finds a loopback address for a child to listen on. Its port lies below those
// that the kernel hands out, so no outgoing connection takes it while the child restarts.
func FreeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		if _, used := handedOut.LoadOrStore(address, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}
