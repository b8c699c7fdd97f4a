package errtree

// A Limit ends a walk over a tree that is endless or huge. The zero value is ready.
//
// Once the tree has proved too large, the walk may still finish its top few levels, so that
// one such branch does not hide a mark beside it.
type Limit struct{ steps int }

// A Path is where a walk stands. Each branch of a join starts with a copy.
type Path struct {
	depth  int
	anchor error // one of the errors above; to meet it again is a cycle
}

const (
	maxSteps     = 1 << 19
	maxPathDepth = 1 << 17
	topLevels    = 8
)

// Allows reports whether the walk may go one step down p, to err.
func (l *Limit) Allows(err error, p *Path) bool {
	l.steps++
	p.depth++
	return l.steps <= rememberAfter || l.allowsFurther(err, p)
}

func (l *Limit) allowsFurther(err error, p *Path) bool {
	if p.depth > rememberAfter && isComparable(err) {
		if err == p.anchor {
			l.steps = max(l.steps, maxSteps)
		}
		if p.depth&(p.depth-1) == 0 { // at each power of two, so that a cycle of any length is found
			p.anchor = err
		}
	}
	if p.depth > maxPathDepth {
		l.steps = max(l.steps, maxSteps)
	}
	return !l.Spent(*p)
}

// Spent reports whether the walk may go no further at p.
func (l *Limit) Spent(p Path) bool {
	return l.steps >= maxSteps && (p.depth > topLevels || l.steps >= 2*maxSteps)
}

// Shallow reports whether p is near enough to the top to ask an error's methods that may
// walk the rest of the tree themselves.
func (p Path) Shallow() bool { return p.depth <= rememberAfter }
