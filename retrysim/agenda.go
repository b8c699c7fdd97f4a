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
// The heap moves its items several times, so they are small and hold no pointers for the
// garbage collector to follow. The calls themselves stay in one place.
type agenda struct {
	now   time.Duration
	inUse [digits]uint64 // a bit for each slot
	slots [digits][1 << digitBits]*page
	spare *page

	shelves []*[shelfSize]call
	free    []int32 // places on the shelves
}

// An item is a call's time and its place on the shelves.
type item struct {
	at    time.Duration
	place int32
}

const (
	shelfSize = 128
	digitBits = 5
	digits    = 13 // cover a Duration
)

// A page is part of a slot. Pages are reused, so memory follows the number of
// calls in progress.
type page struct {
	next  *page
	n     int
	items [16]item
}

// add files a copy of c, whose time must not be before a.now.
func (a *agenda) add(c *call) {
	if len(a.free) == 0 {
		for i := range shelfSize {
			a.free = append(a.free, int32(len(a.shelves)*shelfSize+i))
		}
		a.shelves = append(a.shelves, new([shelfSize]call))
	}
	place := a.free[len(a.free)-1]
	a.free = a.free[:len(a.free)-1]
	*a.call(place) = *c
	a.file(item{c.at, place})
}

func (a *agenda) call(place int32) *call { return &a.shelves[place/shelfSize][place%shelfSize] }

func (a *agenda) file(it item) {
	digit := (bits.Len64(uint64(it.at^a.now)|1) - 1) / digitBits
	value := it.at >> (digit * digitBits) & (1<<digitBits - 1)
	p := a.slots[digit][value]
	if p == nil || p.n == len(p.items) {
		if p = a.spare; p == nil {
			p = new(page)
		}
		a.spare, p.next, p.n = p.next, a.slots[digit][value], 0
		a.slots[digit][value] = p
		a.inUse[digit] |= 1 << value
	}
	p.items[p.n] = it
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
		it := p.items[p.n]
		if digit > 0 { // under the lowest digit, a slot's calls all have one time
			p.swapEarliest(&it)
		}
		a.now, *c, a.free = it.at, *a.call(it.place), append(a.free, it.place)
		for p != nil && (digit > 0 || p.n == 0) {
			for i := range p.n {
				a.file(p.items[i]) // under a lower digit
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

// swapEarliest leaves in it the earliest of it and the items from p on.
func (p *page) swapEarliest(it *item) {
	earliest := it
	for ; p != nil; p = p.next {
		for i := range p.n {
			if p.items[i].at < earliest.at {
				earliest = &p.items[i]
			}
		}
	}
	*it, *earliest = *earliest, *it
}
