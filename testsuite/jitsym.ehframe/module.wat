(module
  (tag $error (param i32))
  (func $descend (param $depth i32) (result i32)
    (if (i32.eqz (local.get $depth)) (then (throw $error (i32.const 42))))
    (i32.add (local.get $depth) (call $descend (i32.sub (local.get $depth) (i32.const 1)))))
  (func (export "catcher") (result i32)
    (block $caught (result i32)
      (try_table (result i32) (catch $error $caught) (call $descend (i32.const 3))))))
