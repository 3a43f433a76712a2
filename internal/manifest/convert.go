package manifest

import (
	"fmt"
	"math"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v4"
)

// Dialect determines how the unquoted words y, yes, on, n, no and off are decoded.
type Dialect int

const (
	// Kubectl reads them as booleans (YAML 1.1).
	Kubectl Dialect = iota
	// Gator reads them as strings (YAML 1.2), as `gator verify` does.
	Gator
)

var yaml11Booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// converter converts a syntax tree to the JSON values that kubectl would send.
type converter struct {
	source  *documentSource
	dialect Dialect
	// depthInData counts the mappings from the outermost enclosing data or stringData field, and is 0 outside one.
	depthInData int
}

func (c *converter) errorf(node *yaml.Node, format string, args ...any) error {
	return c.source.newOrigin(c.source.getLine(node)).Errorf(format, args...)
}

func (c *converter) convert(node *yaml.Node) (any, error) {
	switch node.Kind {
	case yaml.MappingNode:
		return c.convertMapping(node)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = c.convert(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case yaml.AliasNode:
		return c.convert(node.Alias)
	default:
		return c.convertScalar(node)
	}
}

func (c *converter) convertMapping(node *yaml.Node) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merges []int
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Tag == "!!merge" {
			merges = append(merges, i)
			continue
		}
		key, err := c.convertKey(node.Content[i])
		if err != nil {
			return nil, err
		}
		depth := c.depthInData
		if depth > 0 || key == "data" || key == "stringData" {
			c.depthInData++
		}
		value, err := c.convert(node.Content[i+1])
		c.depthInData = depth
		if err != nil {
			return nil, err
		}
		if previous, exists := fields[key]; exists && !reflect.DeepEqual(previous, value) {
			return nil, c.errorf(node.Content[i], "duplicate key %s, with another value", c.quoteKey(key))
		}
		fields[key] = value
	}
	if len(merges) > 1 {
		return nil, c.errorf(node.Content[merges[1]], `duplicate key "<<": merge several maps with <<: [*a, *b]`)
	}
	for _, i := range merges {
		if err := c.applyMergeKey(fields, node, i); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// quoteKey quotes key for an error. Inside an entry of data or stringData, key may be part of a Secret's unquoted value.
func (c *converter) quoteKey(key string) string {
	if c.depthInData > 1 {
		return "<redacted>"
	}
	return strconv.Quote(key)
}

// applyMergeKey adds to fields the entries of the merge key at node.Content[mergeIndex].
func (c *converter) applyMergeKey(fields map[string]any, node *yaml.Node, mergeIndex int) error {
	value, err := c.convert(node.Content[mergeIndex+1])
	if err != nil {
		return err
	}
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range sources {
		merged, isMap := source.(map[string]any)
		if !isMap {
			return c.errorf(node.Content[mergeIndex], "<< merges a map or a list of maps")
		}
		for key, value := range merged {
			if _, exists := fields[key]; !exists {
				fields[key] = value
			}
		}
		for i := 0; i < mergeIndex; i += 2 {
			if _, isConflict := merged[node.Content[i].Value]; isConflict {
				return c.errorf(node.Content[i], "%s stands above a << that also sets it; YAML keeps this value and "+
					"kubectl the merged one, so move it below the <<", c.quoteKey(node.Content[i].Value))
			}
		}
	}
	return nil
}

func (c *converter) convertKey(node *yaml.Node) (string, error) {
	value, err := c.convert(node)
	if err != nil {
		return "", err
	}
	switch key := value.(type) {
	case string:
		return key, nil
	case bool, int64, float64:
		return fmt.Sprint(key), nil
	default:
		return "", c.errorf(node, "a key must be a string; if this is a template, render it first")
	}
}

func (c *converter) convertScalar(node *yaml.Node) (any, error) {
	if node.Style&yaml.TaggedStyle != 0 && node.Tag == "!!str" || node.Style&^yaml.TaggedStyle != 0 {
		return node.Value, nil
	}
	if boolean, found := yaml11Booleans[node.Value]; found && c.dialect == Kubectl {
		return boolean, nil
	}
	var value any
	switch node.Tag {
	case "!!int", "!!float", "!!bool", "!!null":
		if integer, err := strconv.ParseInt(node.Value, 0, 64); err == nil {
			return integer, nil
		}
		if node.Decode(&value) != nil {
			return nil, c.errorf(node, "the value is not a valid %s", node.Tag)
		}
	default:
		return node.Value, nil
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, c.errorf(node, "the value is not a number that JSON can hold; quote it")
		}
	}
	return normalizeNumbers(value), nil
}
