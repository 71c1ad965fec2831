package engine

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/prpod/prpod/internal/stack"
)

// randomFunctions names those of Sprig's functions whose result differs from call to call.
const randomFunctions = `randAlphaNum randAlpha randNumeric randAscii randBytes randInt uuidv4 shuffle bcrypt htpasswd encryptAES
	genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`

// dealer answers the random calls of one render.
type dealer struct {
	// planned has the answer for each call by its number. One without a Value asks for a new answer.
	planned []stack.GeneratedValue
	// spare answers the calls that are not as planned, each with the first value of the same call.
	spare []stack.GeneratedValue
	dealt []stack.GeneratedValue
}

func (d *dealer) functions() template.FuncMap {
	library, functions := sprig.TxtFuncMap(), template.FuncMap{}
	for name := range strings.FieldsSeq(randomFunctions) {
		function := reflect.ValueOf(library[name])
		functions[name] = reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value { return d.call(name, function, args) }).Interface()
	}
	return functions
}

// call returns a known value if there is one, and otherwise calls the function.
func (d *dealer) call(name string, function reflect.Value, args []reflect.Value) []reflect.Value {
	var written []byte
	for _, arg := range args {
		data, _ := json.Marshal(arg.Interface()) // they are text, numbers, lists of those, and certificates
		written = append(append(written, data...), ' ')
	}
	value := d.known(name + " " + digest(string(written)))
	results := make([]reflect.Value, function.Type().NumOut())
	for i := range results {
		results[i] = reflect.New(function.Type().Out(i)).Elem()
	}
	if json.Unmarshal(value.Value, results[0].Addr().Interface()) != nil {
		results = function.Call(args)
		value.Value, _ = json.Marshal(results[0].Interface())
	}
	d.dealt = append(d.dealt, value)
	return results
}

// known returns what the next call gets. It has no Value if that is to be a new one.
func (d *dealer) known(call string) stack.GeneratedValue {
	if number := len(d.dealt); number < len(d.planned) && d.planned[number].Call == call {
		return d.planned[number]
	}
	at := slices.IndexFunc(d.spare, func(v stack.GeneratedValue) bool { return v.Call == call })
	if at < 0 {
		return stack.GeneratedValue{Call: call}
	}
	value := d.spare[at]
	d.spare = slices.Delete(slices.Clone(d.spare), at, at+1)
	return value
}
