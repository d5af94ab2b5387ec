package fakeaws

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

const (
	maxPartitionWrites  = 100
	maxPartitionDeletes = 25
	maxPartitionReads   = 1000
	maxPartitionValue   = 1024
	maxSegments         = 10
)

func checkBatch(size, limit int) *apiError {
	if size > limit {
		return invalid("ValidationException", "1 validation error detected: Member must have length less than or equal to %d, not %d", limit, size)
	}
	return nil
}

func (t *table) checkPartition(input types.PartitionInput) *apiError {
	if len(input.Values) != len(t.PartitionKeys) {
		return invalid("InvalidInputException", "The number of partition keys do not match the number of partition values")
	}
	for _, value := range input.Values {
		if refusal := checkLength("partitionInput.values", value, 1, maxPartitionValue); refusal != nil {
			return refusal
		}
	}
	return cmp.Or(checkStorage(input.StorageDescriptor), checkParameters(input.Parameters))
}

// itemError says why one item of a batch fails, if it does.
func (r jsonRequest) itemError(t *table, values []string, mustExist bool) *types.ErrorDetail {
	var code, message string
	switch _, exists := t.partitions[partitionID(values)]; {
	case slices.Contains(r.fault.FailItems, itemName(values)):
		code, message = cmp.Or(r.fault.ItemCode, "InternalServiceException"), "injected fault"
	case exists == mustExist:
		return nil
	case exists:
		code, message = alreadyExists, "Partition already exists."
	default:
		code, message = "EntityNotFoundException", "Cannot find partition."
	}
	return &types.ErrorDetail{ErrorCode: &code, ErrorMessage: &message}
}

func (s *Server) batchCreatePartition(r jsonRequest, in *glue.BatchCreatePartitionInput) (*glue.BatchCreatePartitionOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableName)
	if refusal = cmp.Or(checkBatch(len(in.PartitionInputList), maxPartitionWrites), refusal); refusal != nil {
		return nil, refusal
	}
	for _, input := range in.PartitionInputList {
		if refusal := t.checkPartition(input); refusal != nil {
			return nil, refusal
		}
	}
	out := &glue.BatchCreatePartitionOutput{}
	for _, input := range in.PartitionInputList {
		if detail := r.itemError(t, input.Values, false); detail != nil {
			out.Errors = append(out.Errors, types.PartitionError{PartitionValues: input.Values, ErrorDetail: detail})
			continue
		}
		t.put(input)
	}
	return out, nil
}

func (s *Server) batchUpdatePartition(r jsonRequest, in *glue.BatchUpdatePartitionInput) (*glue.BatchUpdatePartitionOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableName)
	if refusal = cmp.Or(checkBatch(len(in.Entries), maxPartitionWrites), refusal); refusal != nil {
		return nil, refusal
	}
	if len(in.Entries) == 0 {
		return nil, invalid("ValidationException", "1 validation error detected: entries must not be empty")
	}
	for _, entry := range in.Entries {
		if refusal := t.checkPartition(*entry.PartitionInput); refusal != nil {
			return nil, refusal
		}
	}
	out := &glue.BatchUpdatePartitionOutput{}
	for _, entry := range in.Entries {
		if detail := r.itemError(t, entry.PartitionValueList, true); detail != nil {
			out.Errors = append(out.Errors, types.BatchUpdatePartitionFailureEntry{PartitionValueList: entry.PartitionValueList, ErrorDetail: detail})
			continue
		}
		delete(t.partitions, partitionID(entry.PartitionValueList))
		t.put(*entry.PartitionInput)
	}
	return out, nil
}

func (s *Server) batchDeletePartition(r jsonRequest, in *glue.BatchDeletePartitionInput) (*glue.BatchDeletePartitionOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableName)
	if refusal = cmp.Or(checkBatch(len(in.PartitionsToDelete), maxPartitionDeletes), refusal); refusal != nil {
		return nil, refusal
	}
	out := &glue.BatchDeletePartitionOutput{}
	for _, p := range in.PartitionsToDelete {
		if detail := r.itemError(t, p.Values, true); detail != nil {
			out.Errors = append(out.Errors, types.PartitionError{PartitionValues: p.Values, ErrorDetail: detail})
			continue
		}
		delete(t.partitions, partitionID(p.Values))
	}
	return out, nil
}

func (s *Server) batchGetPartition(r jsonRequest, in *glue.BatchGetPartitionInput) (*glue.BatchGetPartitionOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableName)
	if refusal = cmp.Or(checkBatch(len(in.PartitionsToGet), maxPartitionReads), refusal); refusal != nil {
		return nil, refusal
	}
	out := &glue.BatchGetPartitionOutput{}
	for i, p := range in.PartitionsToGet {
		if i >= s.pageSize(maxPartitionReads, 0) || slices.Contains(r.fault.FailItems, itemName(p.Values)) {
			out.UnprocessedKeys = append(out.UnprocessedKeys, p)
		} else if partition, found := t.partitions[partitionID(p.Values)]; found {
			out.Partitions = append(out.Partitions, partition)
		}
	}
	return out, nil
}

func (s *Server) getPartition(_ jsonRequest, in *glue.GetPartitionInput) (*glue.GetPartitionOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableName)
	if refusal != nil {
		return nil, refusal
	}
	partition, found := t.partitions[partitionID(in.PartitionValues)]
	if !found {
		return nil, notFound("Cannot find partition.")
	}
	return &glue.GetPartitionOutput{Partition: &partition}, nil
}

func (s *Server) getPartitions(_ jsonRequest, in *glue.GetPartitionsInput) (*glue.GetPartitionsOutput, *apiError) {
	t, refusal := s.findTable(in.CatalogId, in.DatabaseName, in.TableName)
	if refusal != nil {
		return nil, refusal
	}
	if aws.ToString(in.Expression) != "" {
		return nil, notImplemented("partition filter expressions")
	}
	ids := slices.Sorted(maps.Keys(t.partitions))
	if in.Segment != nil {
		number, total := int(in.Segment.SegmentNumber), int(aws.ToInt32(in.Segment.TotalSegments))
		if total > maxSegments || number < 0 || number >= total {
			return nil, invalid("InvalidInputException", "Segment %d of %d is not valid.", number, total)
		}
		ids = ids[len(ids)*number/total : len(ids)*(number+1)/total]
	}
	ids, next, refusal := s.page(ids, in.NextToken, in.MaxResults, maxPartitionReads)
	out := &glue.GetPartitionsOutput{NextToken: next}
	for _, id := range ids {
		partition := t.partitions[id]
		if aws.ToBool(in.ExcludeColumnSchema) && partition.StorageDescriptor != nil {
			storage := *partition.StorageDescriptor
			storage.Columns, partition.StorageDescriptor = nil, &storage
		}
		out.Partitions = append(out.Partitions, partition)
	}
	return out, refusal
}
