package workload

import (
	"math/rand/v2"
	"strings"
)

const commonWords = `the to and a of in is for on with it this that not be when from as at by if or we can
after before should will was are have has no please order update add fix remove change use new test error
delivery package item request build file page value check support issue return address account payment
missing version release default server client data time first last next only still again also more same
door front back leave call gift wrap late early damaged replace refund size colour price stock label
config option method function module branch merge review commit format parse cache timeout retry
connection response message warning failure example document install upgrade dependency performance`

// vocabulary is the common words followed by a long tail of made-up ones.
func vocabulary() []string {
	const size = 8191
	onsets := strings.Fields("b c d f g h l m n p r s t v w br cl st tr sh ch pl gr")
	endings := strings.Fields("a e i o u an en in on ar er or al el it ed es ing")
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields(commonWords)
	for len(words) < size {
		var word strings.Builder
		for range 2 + random.IntN(3)/2 {
			word.WriteString(onsets[random.IntN(len(onsets))])
			word.WriteString(endings[random.IntN(len(endings))])
		}
		words = append(words, word.String())
	}
	return words
}

func word(g *generator) { g.out = append(g.out, g.words[g.skewed(len(g.words))]...) }

// prose is a run of words, one in a hundred of which has an escape or a character outside ASCII.
func prose(leastWords, mostWords int) value {
	unusual := []string{
		`\"fragile\"`, `end.\n`, `done.\r\n`, `C:\\temp`, `\tnote`, `and\/or`, `caf\u00e9`, `\ud83d\ude80`,
		"größe", "mañana", "déjà", "配送", "заказ", "€20", "👍",
	}
	return text(func(g *generator) {
		for i := range leastWords + g.IntN(mostWords-leastWords+1) {
			if i > 0 {
				g.out = append(g.out, ' ')
			}
			if g.IntN(100) == 0 {
				g.out = append(g.out, unusual[g.IntN(len(unusual))]...)
			} else {
				word(g)
			}
		}
	})
}
