; Stack maps with every kind of location. More values are live than registers survive a call.
declare void @llvm.experimental.stackmap(i64, i32, ...)
declare i64 @llvm.experimental.patchpoint.i64(i64, i32, i8*, i32, ...)

define i64 @entry(void ()* %callback, i64 %n) {
  %slot = alloca i64
  store i64 99, i64* %slot
  %a = mul i64 %n, 3
  %b = mul i64 %n, 5
  %c = mul i64 %n, 7
  %d = mul i64 %n, 9
  %e = mul i64 %n, 11
  %f = mul i64 %n, 13
  %g = mul i64 %n, 17
  call void %callback()
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 77, i32 0, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64* %slot, i64 -5, i64 123456789012345)
  ret i64 0
}

define i64 @patched(i64 %x, i64 %y) {
  %result = call anyregcc i64 (i64, i32, i8*, i32, ...) @llvm.experimental.patchpoint.i64(i64 78, i32 16, i8* null,
                                                                                          i32 1, i64 %x)
  %sum = add i64 %result, %y
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 78, i32 0, i64 %sum)
  ret i64 %sum
}
