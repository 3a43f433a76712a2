package pack

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/google/cel-go/cel"
)

func TestCELLiteralRoundTrip(t *testing.T) {
	env, err := cel.NewEnv()
	if err != nil {
		t.Fatal(err)
	}
	alphabet := []rune("a0 \"'`\\\n\r\t\a\x00\x7f\u0085%{}[]+,é\u2028\U0001F600")
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		expected := make([]string, 1+random.IntN(3))
		for i := range expected {
			for range random.IntN(8) {
				expected[i] += string(alphabet[random.IntN(len(alphabet))])
			}
		}
		parsed, issues := env.Compile(formatCELLiteral(toJSONValue(expected)))
		if issues.Err() != nil {
			t.Fatalf("%q: %v", expected, issues.Err())
		}
		program, err := env.Program(parsed)
		if err != nil {
			t.Fatal(err)
		}
		value, _, err := program.Eval(cel.NoVars())
		if err != nil {
			t.Fatal(err)
		}
		if actual, err := value.ConvertToNative(reflect.TypeFor[[]string]()); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("%q became %q (%v)", expected, actual, err)
		}
	}
}
