package retrysim

import "slices"

// quantile returns what stats.Quantiles does, and reorders values. It takes linear time,
// where the sort in that function would make a large run slower for each call.
func quantile(values []float64, q float64) float64 {
	at := q * float64(len(values)-1)
	below := int(at)
	selectNth(values, below)
	if below == len(values)-1 {
		return values[below]
	}
	above := slices.Min(values[below+1:])
	return values[below] + (at-float64(below))*(above-values[below])
}

// selectNth puts at index n the value that sorting would, with none larger before it and
// none smaller after. It is Hoare's method.
func selectNth(values []float64, n int) {
	for lo, hi := 0, len(values)-1; lo < hi; {
		pivot, i, j := values[lo+(hi-lo)/2], lo, hi
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < n {
			lo = i
		}
		if n < i {
			hi = j
		}
	}
}
