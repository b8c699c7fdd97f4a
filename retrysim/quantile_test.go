package retrysim

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/exp/stats"
)

func TestQuantileAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		values, distinct := make([]float64, 1+r.IntN(60)), 1+r.IntN(100)
		for i := range values {
			values[i] = float64(r.IntN(distinct))
		}
		q := []float64{0, 0.5, 0.99, 1}[r.IntN(4)]
		if want, got := stats.Quantiles(values, q)[0], quantile(slices.Clone(values), q); math.Abs(got-want) > 1e-9 {
			t.Fatalf("quantile %v of %v is %v, want %v", q, values, got, want)
		}
	}
}
