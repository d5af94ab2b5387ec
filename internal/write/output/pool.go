package output

import (
	"sync"

	"github.com/athenaload/athenaload/internal/columns/column"
)

// batchPool keeps encoded batches for their memory, up to about limit bytes.
type batchPool struct {
	limit int64

	mu    sync.Mutex
	spare []*column.Batch
	held  int64
}

// get returns an empty batch: a spare one, or a new one with room for about what like holds.
func (p *batchPool) get(like *column.Batch) *column.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spare) == 0 {
		return like.Similar()
	}
	batch := p.spare[len(p.spare)-1]
	p.spare[len(p.spare)-1], p.spare = nil, p.spare[:len(p.spare)-1]
	_, held := batch.Memory()
	p.held -= held
	batch.Truncate(0)
	return batch
}

// put keeps the batches that are not mostly empty room, which would shrink later row groups.
func (p *batchPool) put(batches []*column.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, batch := range batches {
		if used, held := batch.Memory(); held < 2*used && p.held < p.limit {
			p.spare, p.held = append(p.spare, batch), p.held+held
		}
		batches[i] = nil
	}
}

func (p *batchPool) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare, p.held = nil, 0
}
