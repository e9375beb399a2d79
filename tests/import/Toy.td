// A made-up target with one of everything that the importer has to derive.

include "llvm/Target/Target.td"

def FeatureFloat : SubtargetFeature<"float", "HasFloat", "true", "">;
def FeatureVector : SubtargetFeature<"vector", "HasVector", "true", "", [FeatureFloat]>;
def FeatureMatrix : SubtargetFeature<"matrix", "HasMatrix", "true", "", [FeatureVector]>;
def FeatureWide : SubtargetFeature<"wide", "IsWide", "true", "">;
def : Processor<"small", NoItineraries, []>;
def : Processor<"large", NoItineraries, [FeatureVector, FeatureWide]>;

def Wide : HwMode<"+wide", []>;

let Namespace = "Toy" in {
  def lo : SubRegIndex<16>;
  def hi : SubRegIndex<16, 16>;
  def even : SubRegIndex<32> {
    let SubRegRanges = SubRegRangeByHwMode<[Wide], [SubRegRange<64>]>;
  }
  def odd : SubRegIndex<32, 32> {
    let SubRegRanges = SubRegRangeByHwMode<[Wide], [SubRegRange<64, 64>]>;
  }
  def s0 : SubRegIndex<32>;
  def s1 : SubRegIndex<32, 32>;
  def d0 : SubRegIndex<64>;
  def d1 : SubRegIndex<64, 64>;
  def d2 : SubRegIndex<64, 128>;
  // The other parts of d1 and d2 are left for TableGen to name.
  def s2 : ComposedSubRegIndex<d1, s0>;
}

class ToyRegister<list<Register> parts = [], list<SubRegIndex> indices = []>
    : RegisterWithSubRegs<NAME, parts> {
  let Namespace = "Toy";
  let SubRegIndices = indices;
  let CoveredBySubRegs = !gt(!size(parts), 1);
}

// Only the first four integer registers have halves, and the upper ones cannot be named.
foreach n = 0...3 in {
  def L#n : ToyRegister;
  let isArtificial = true in def H#n : ToyRegister;
  def R#n : ToyRegister<[!cast<Register>("L"#n), !cast<Register>("H"#n)], [lo, hi]>;
}
let CostPerUse = [1] in foreach n = 4...11 in def R#n : ToyRegister;
let isConstant = true in def ZERO : ToyRegister;
def FLAGS : ToyRegister;
let Aliases = [FLAGS] in def STATUS : ToyRegister;

// A vector register is wider than the one part that it has.
foreach n = 0...11 in def S#n : ToyRegister;
foreach n = 0...5 in {
  def D#n : ToyRegister<[!cast<Register>("S"#!mul(n, 2)), !cast<Register>("S"#!add(n, n, 1))],
                        [s0, s1]>;
  def V#n : ToyRegister<[!cast<Register>("D"#n)], [d0]>;
}

class ToyClass<ValueType type, int alignment, dag members>
    : RegisterClass<"Toy", [type], alignment, members>;

def WordSizes : RegInfoByHwMode<[DefaultMode, Wide], [RegInfo<32, 32, 32>, RegInfo<64, 64, 64>]>;
let RegInfos = WordSizes in {
  def GPR : ToyClass<i32, 32, (add (sequence "R%u", 11, 0), ZERO)> {
    let AltOrders = [(rotr GPR, 3), (sub GPR, R0, ZERO)];
    let AltOrderSelect = [{ return 1; }];
  }
  def Base : ToyClass<i32, 32, (sequence "R%u", 0, 10, 2)>;
  def Tail : ToyClass<i32, 32, (and GPR, (shl (sequence "R%u", 0, 7), 3))>;
}
def Half : ToyClass<i16, 16, (sequence "L%u", 0, 3)>;
def HalfLow : ToyClass<i16, 16, (trunc Half, 1)>;
def Single : ToyClass<f32, 32, (interleave (sequence "S%u", 0, 5), (sequence "S%u", 6, 11))>;
def Double : ToyClass<f64, 64, (sequence "D%u", 0, 5)>;
def DoubleLow : ToyClass<f64, 128, (trunc Double, 3)>;
def Vector : ToyClass<v4f32, 128, (sequence "V%u", 0, 5)>;
let isAllocatable = false in {
  def Upper : ToyClass<i16, 16, (sequence "H%u", 0, 3)>;
  def State : ToyClass<i32, 32, (add FLAGS, STATUS)>;
}

// Each triple straddles two pairs.
def IntegerPairs : RegisterTuples<[even, odd], [(sequence "R%u", 4, 10, 2),
                                                (decimate (sequence "R%u", 5, 11), 2)]>;
def Pairs : RegisterTuples<[d0, d1], [(add Double), (rotl Double, 1)]>;
def Triples : RegisterTuples<[d0, d1, d2], [(add Double), (rotl Double, 1), (rotl Double, 2)]>;
let Size = 64 in def GPRPair : ToyClass<untyped, 32, (add IntegerPairs)>;
let Size = 128 in def Pair : ToyClass<untyped, 64, (add Pairs)>;
let Size = 192 in def Triple : ToyClass<untyped, 64, (add Triples)>;

def CSR_Plain : CalleeSavedRegs<(add R3, R8, R9, D4, S10, S11)>;
def CSR_More : CalleeSavedRegs<(add CSR_Plain, V0)> { let OtherPreserved = (add R10, R11); }

def ptr_rc_index : PointerLikeRegClass<1>;
def BaseOperand : RegisterOperand<Base>;
def Address : Operand<iPTR> { let MIOperandInfo = (ops Base:$base, ptr_rc_index, i32imm); }

class ToyInstruction<dag results, dag inputs, string constraints = ""> : Instruction {
  let Namespace = "Toy";
  let OutOperandList = results;
  let InOperandList = inputs;
  let Constraints = constraints;
  let hasSideEffects = false;
}

let isCommutable = true, Defs = [FLAGS] in
def ADD : ToyInstruction<(outs GPR:$sum), (ins GPR:$a, BaseOperand:$b), "$a = $sum">;
let mayLoad = true in
def LOAD_UPDATE : ToyInstruction<(outs Pair:$value, Base:$next), (ins i32imm:$step, Address:$from),
                                 "@earlyclobber $value,$next = $from.base">;
let mayStore = true in
def STORE_UPDATE : ToyInstruction<(outs Base:$next),
                                  (ins GPR:$value, (Address $base, $index, $offset):$to),
                                  "$base = $next">;
let isReMaterializable = true in def SET : ToyInstruction<(outs GPR:$value), (ins i32imm:$bits)>;
let isCall = true, Uses = [R11], Defs = [R0, FLAGS] in
def CALL : ToyInstruction<(outs), (ins ptr_rc:$callee, variable_ops)>;
let isTerminator = true, isBranch = true, isIndirectBranch = true, isBarrier = true in
def JUMP : ToyInstruction<(outs), (ins Tail:$target)>;

def ToyInstructions : InstrInfo;
def Toy : Target { let InstructionSet = ToyInstructions; }
