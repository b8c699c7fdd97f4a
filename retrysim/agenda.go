package retrysim

import (
	"math/bits"
	"time"
)

// An agenda hands out calls in the order of their next events. Simulated time
// never goes back, which allows a radix heap: unlike container/heap's, its cost
// for each event hardly grows with the number of calls in progress.
//
// A call is filed under the highest digit in which its time differs from now,
// and under its value there. So the first slot in use holds the earliest.
//
// Calls are held by value, because a pointer to each costs a cache miss for each
// event once there are many.
type agenda struct {
	now   time.Duration
	inUse [digits]uint64 // a bit for each slot
	slots [digits][1 << digitBits]*page
	spare *page
}

const (
	digitBits = 5
	digits    = 13 // cover a Duration
)

// A page is part of a slot. Pages are reused, so memory follows the number of
// calls in progress.
type page struct {
	next  *page
	n     int
	calls [16]call
}

// add files a copy of c, whose time must not be before a.now.
func (a *agenda) add(c *call) {
	digit := (bits.Len64(uint64(c.at^a.now)|1) - 1) / digitBits
	value := c.at >> (digit * digitBits) & (1<<digitBits - 1)
	p := a.slots[digit][value]
	if p == nil || p.n == len(p.calls) {
		if p = a.spare; p == nil {
			p = new(page)
		}
		a.spare, p.next, p.n = p.next, a.slots[digit][value], 0
		a.slots[digit][value] = p
		a.inUse[digit] |= 1 << value
	}
	p.calls[p.n] = *c
	p.n++
}

// pop moves the earliest call into c and a.now to its time, or reports that
// there is none.
func (a *agenda) pop(c *call) bool {
	for digit, inUse := range &a.inUse {
		if inUse == 0 {
			continue
		}
		value := bits.TrailingZeros64(inUse)
		p := a.slots[digit][value]
		p.n--
		*c = p.calls[p.n]
		if digit > 0 { // under the lowest digit, a slot's calls all have one time
			p.swapEarliest(c)
		}
		a.now = c.at
		for p != nil && (digit > 0 || p.n == 0) {
			for i := range p.n {
				a.add(&p.calls[i]) // under a lower digit
			}
			p, p.next, a.spare = p.next, a.spare, p
		}
		if a.slots[digit][value] = p; p == nil {
			a.inUse[digit] &^= 1 << value
		}
		return true
	}
	return false
}

// swapEarliest leaves in c the earliest of c and the calls from p on.
func (p *page) swapEarliest(c *call) {
	earliest := c
	for ; p != nil; p = p.next {
		for i := range p.n {
			if p.calls[i].at < earliest.at {
				earliest = &p.calls[i]
			}
		}
	}
	*c, *earliest = *earliest, *c
}
