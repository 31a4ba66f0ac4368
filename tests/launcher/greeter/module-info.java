module demo.greeter {}
