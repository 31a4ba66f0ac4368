// A method written directly as bytecode that does what a collector cares about: it allocates, stores
// references, and holds others in its frame meanwhile. The comments show the operand stack after
// each line, top at the right. To see which slots hold references at each safepoint:
//
//     ./dev run --print-bytecode Chain.build examples/BytecodeList.java

import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_int;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;

public class BytecodeList {
    /** {@code static Object[] build(int length)}: a list of one-element arrays, each holding the next. */
    static void build(CodeBuilder code) {
        int length = 0, head = 1;
        Label loop = code.newLabel(), done = code.newLabel();
        code.aconst_null()          // null
            .astore(head)           //
            .labelBinding(loop)
            .iload(length)          // length
            .ifle(done)             //
            .iconst_1()             // 1
            .anewarray(CD_Object)   // cell             may collect: local 1 is a root, and may move
            .dup()                  // cell cell
            .iconst_0()             // cell cell 0
            .aload(head)            // cell cell 0 head
            .aastore()              // cell             the collector's write barrier runs here
            .astore(head)           //
            .iinc(length, -1)       //
            .goto_(loop)            //
            .labelBinding(done)
            .aload(head)            // head
            .areturn();
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        byte[] classFile = ClassFile.of().build(ClassDesc.of("Chain"), type -> type.withMethodBody(
                "build", MethodTypeDesc.of(CD_Object.arrayType(), CD_int), ClassFile.ACC_STATIC, BytecodeList::build));
        Class<?> chain = MethodHandles.lookup().defineClass(classFile);
        Object list = chain.getDeclaredMethod("build", int.class).invoke(null, 1_000_000);

        int cells = 0;
        for (; list instanceof Object[] cell; list = cell[0]) {
            cells++;
        }
        System.out.println("the list has " + cells + " cells");
    }
}
