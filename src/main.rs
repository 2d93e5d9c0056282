mod object; fn main(){}
